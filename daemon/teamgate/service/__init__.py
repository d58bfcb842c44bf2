"""The loop: watch refs, carry out what the engine decides, record the outcomes."""
