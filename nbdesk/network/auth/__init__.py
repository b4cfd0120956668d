"""Authentication: provider presets, the keyring, password commands and OAuth."""
