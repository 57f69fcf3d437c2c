"""Scenarios: parsed without plugins, then resolved against the registry."""
