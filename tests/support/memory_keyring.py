"""An in-memory keyring backend with the entry size limit of Windows."""


class MemoryKeyring:
    """Does not subclass KeyringBackend, because keyring would register it as a real backend."""

    def __init__(self, priority=5):
        self.priority = priority
        self.passwords = {}

    def get_password(self, service, name):
        return self.passwords.get((service, name))

    def set_password(self, service, name, password):
        if len(password) > 1280:
            raise OSError(f"password has {len(password)} characters; the Windows limit is 1280")
        self.passwords[service, name] = password

    def delete_password(self, service, name):
        del self.passwords[service, name]
