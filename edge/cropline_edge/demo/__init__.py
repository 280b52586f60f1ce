"""The whole product on a simulated belt, with nothing to set up."""
