"""The built-in worlds. They use the public interface alone, as a user's world does."""
