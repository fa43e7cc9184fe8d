defaults:
  - source

image_size: ???
image_column: null # null: image or img
label_column: null # null: label
