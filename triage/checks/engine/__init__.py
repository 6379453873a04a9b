"""How a check is written and run. It knows no subject: no mount, unit or drive."""
