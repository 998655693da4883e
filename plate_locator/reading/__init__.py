"""Reading plates: rectification, the network, decoding, and countries' formats."""
