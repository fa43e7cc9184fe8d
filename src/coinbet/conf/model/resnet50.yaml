_target_: torchvision.models.resnet50
