"""Every rule's key, impact and wording. Each module here is a page in docs/rules, and its docstring opens that page.

The rules stand apart from the checks that fire them, because several areas may find the same fault.
"""
