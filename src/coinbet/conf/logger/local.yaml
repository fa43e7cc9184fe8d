name: local # the run folder alone
