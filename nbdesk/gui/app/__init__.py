"""The application shell: startup, main window, session, job runner and tray icon."""
