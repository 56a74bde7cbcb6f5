"""The built-in worlds. They use only the public interface, as a user's world does."""
