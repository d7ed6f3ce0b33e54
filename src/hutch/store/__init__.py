"""The files on disk: records, journals, last screens, locks and names."""
