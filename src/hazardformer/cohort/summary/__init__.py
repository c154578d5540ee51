"""How a file was read: a summary to print, and a file of settings to edit."""
