# With neither a path nor an OpenML id, a study takes a table that ships with scikit-learn.
path: null # a file, a folder of files, or a list of them
openml: null # an id or a list of ids, to download from openml.org
target: null # the column to predict; null: the one named target, or OpenML's default
ignore: [] # columns to leave out
categorical: [] # columns whose values are labels, even if they have digits
missing: refuse # for empty cells: refuse, drop (the row) or mean
decimal: point # or comma
