"""One module per framework, each with a `converse` function that plays a scenario."""
