"""The station: config, pure core, rigs, journal, simulator and command line."""
