"""What Python users call: run, load, tune, rescore, reproduce."""
