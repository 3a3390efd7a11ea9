"""The ranker: counts, rhythms and distances as features, weighed by two small networks."""
