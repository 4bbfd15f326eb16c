"""The methods text and the reporting checklists."""
