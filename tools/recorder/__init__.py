"""Records the spans that real agent frameworks emit while a scripted model drives them."""
