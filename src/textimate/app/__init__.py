"""The local web app. It calls the library, runs its commands, and holds no statistics."""
