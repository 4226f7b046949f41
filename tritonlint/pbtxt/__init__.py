"""Protobuf text format as Triton's C++ parser reads it, with a position for everything."""
