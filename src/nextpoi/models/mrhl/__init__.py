"""MRHL: multi-relational hypergraph learning."""
