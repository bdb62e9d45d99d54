defaults:
  - _corruption
  - _self_

name: table
_target_: dataworth.data.readers.table.table
path: null  # CSV or TSV (compressed too), xlsx, Parquet (a folder too), Arrow, JSON records or LIBSVM
target: null  # the column of labels: its name, or its position from 0 (-1 is the last)
valid_path: null  # rows that define the utility; if null, folds of the file take turns
test_path: null  # rows that only check the answer
id: null  # the column that names each row; if null, its position from 0
group: null  # the column that names each row's source, to value sources and not rows
weight: null  # the column of sample weights, for the learner and the metric
entity: null  # the column whose rows stay on one side of every split; if null, an id that repeats; false for none
time: null  # the column by which held-out rows are later than those trained on
cv: null  # a number of folds, or a splitter: {_target_:sklearn.model_selection.GroupKFold,n_splits:3}
drop: []  # columns not to learn from
kinds: null  # overrides, such as {zip:category}: number, category, date or text
task: null  # classification or regression; inferred if null
positive: null  # the class that metrics such as f1 count as positive
embed: null  # a pretrained model for text columns, such as sentence-transformers/all-MiniLM-L6-v2
raw: true  # an estimator gets the columns themselves if it takes them; false always encodes them
# The rest are found out if null.
header: null  # false if the first row holds data
sheet: null  # a workbook's sheet, by name
separator: null  # comma, semicolon, tab, pipe or space
encoding: null  # such as cp1250
decimal: null  # point or comma
day_first: null  # true if 01/02/2024 is in February
missing: null  # the cells that are gaps beside empty ones, such as [NA,-999]; [] for no others
merge_spellings: null  # false keeps Yes and yes apart; true merges even K and k
