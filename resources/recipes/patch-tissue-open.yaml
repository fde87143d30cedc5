# histosurv train patch-tissue-open --data kather2016 --out patch-tissue-open
model:
  task: patches
  classes: [tumor, stroma, complex_stroma, lymphocytes, debris, mucosa, adipose, background]
  roles:
    tumor: tumor
    stroma: stroma
    complex_stroma: stroma
    lymphocytes: immune
    debris: necrosis
    mucosa: other
    adipose: other
    background: background
  mpp: 0.495
  max_mpp: 1.1
  patch_px: 150
  input_px: 112
  architecture: {encoder: resnet18, stages: 3}
  licence: CC BY 4.0
  commercial_use: true
  limits: >-
    Learned from colon alone: H&E patches of seven colorectal carcinoma slides from one laboratory. It has seen
    no other organ, no squamous carcinoma and no IHC, so look at its maps before you trust its ratios. In other
    organs it missed from a third to most of the tumour. On three other colon slides it missed a third of the
    lymphocyte patches. Its `debris`, which counts as necrosis, was learned mostly from mucus and blood.
pretrained: tv_in1k
pretrained_credit: {name: resnet18.tv_in1k, credit: torchvision (ImageNet-1k), licence: BSD-3-Clause}
sources:
  kather2016:
    credit: Kather et al. 2016
    licence: CC BY
    # Nearly all of it is loose collagen, which is `stroma` on the other slides.
    leave_out: {debris: [slide07, slide08]}
frozen: [encoder.conv1, encoder.bn1, encoder.layer1]
steps: 2400
batch: 24
learning_rate: 0.0005
head_factor: 10
checks: 4
stain_jitter: 1.1
mix: 0.5
patches: {label_smoothing: 0.05, train_on_validation: true}
