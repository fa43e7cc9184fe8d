# The tutorial's nine tables. Its "houses (573)" is either 537 houses or 573 cpu_act, so both.
defaults:
  - local

openml: [1187, 1188, 1189, 215, 218, 344, 564, 574, 537, 573]
