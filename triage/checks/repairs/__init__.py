"""Causes and repairs that several areas of rules share."""
