"""The networks. Each takes from the data what it must fit: classes, vocabulary, length."""
