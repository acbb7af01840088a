"""Python's side of a run. core/base/python.hpp is the other."""
