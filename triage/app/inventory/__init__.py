"""Ansible inventories, read as ansible-core reads them, but with nothing run and nothing decrypted."""

from triage.app.inventory.hosts import Host, Inventory
from triage.app.inventory.loading import load_inventory

__all__ = ["Host", "Inventory", "load_inventory"]
