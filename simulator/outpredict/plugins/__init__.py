"""Hooks, the registry, and plugins that are single files."""
