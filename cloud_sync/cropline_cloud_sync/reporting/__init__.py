"""Reports on lots, shifts and spans of time.

A station's journal and the server keep the same running sums, in the same tables, and one piece
of logic reads both. It needs none of the server's libraries.
"""
