"""MCMG: multi-channel attention over locations, regions and categories."""
