# histosurv train tissue-open --out tissue-open --data brca-m2c bcss ebhi kather2016 oral-oscc
extends: tissue
model:
  # None of its data shows necrosis apart.
  classes: [tumor, stroma, other]
  halo_px: 48
  architecture: {blocks: 1}
  licence: CC BY 4.0
  commercial_use: true
  limits: >-
    Learned from H&E carcinomas of breast and colon alone. It misses much of a clear-cell carcinoma, and takes
    some smooth muscle and most healthy epithelium for tumour. Adapt it to other organs before you score them.
labels: {debris: [other]}
sources:
  brca-m2c: {share: 0.45, credit: Abousamra et al. 2021, licence: BSD-3-Clause}
  bcss: {share: 0.14, credit: Amgad et al. 2019, licence: CC0}
  ebhi: {share: 0.13, credit: EBHI-Seg 2022, licence: CC BY 4.0}
  kather2016:
    share: 0.18
    credit: Kather et al. 2016
    licence: CC BY
    rename: {stroma: fibromuscular, mucosa: benign}
    leave_out: {debris: [slide07, slide08], background: [slide06]}
  oral-oscc:
    share: 0.05
    credit: Rahman et al. 2020
    licence: CC BY 4.0
    images: "Normal_400x*"
    mpp: 1.3
    rename: {normal: benign}
even_labels: 0
mix: 0.5
steps: 3000
