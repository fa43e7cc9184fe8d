_target_: coinbet.tasks.image_classification.ImageClassification
channels_last: auto # auto: for coinbet's and torchvision's models
