# histosurv train patch-head --data kather2016 --out patch-head
# A linear head on a frozen ImageNet backbone. For other data: --set 'model.classes=[a,b]' --set 'model.roles={}'
extends: patch-tissue-open
model:
  architecture: {stages: 4}
  limits: Learned from colon H&E alone.
frozen: []
mix: 0
stain_jitter: 0.8
steps: 2000
batch: 256
learning_rate: 0.001
checks: 20
patience: 20
patches: {frozen_views: 2, train_on_validation: false}
