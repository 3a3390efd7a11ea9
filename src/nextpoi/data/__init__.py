"""The log as sorted arrays, the queries made from it, and the simulator."""
