"""The classical ways to find an item and its defects in a picture.

`catalogue` names them without numpy, `methods` holds their functions, and `labelling` runs one.
"""
