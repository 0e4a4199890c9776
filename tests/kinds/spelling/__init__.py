"""Checks the field names in the kinds' rules against their schemas.

A rule does not know its schema, so every hook is run on objects that do (`specimens`), and the
pieces that rules are declared with are replaced by ones that take every branch (`pieces`). A name
is right if some struct that it is applied to has it: a rule may be shared by structs that differ.
The pieces are replaced before the kinds are imported, so this runs as a program of its own.
"""
