# histosurv train patch-tissue --out patch-tissue --data kather2016 ocelot bcss ebhi lc25000-lung
extends: patch-tissue-open
model:
  licence: CC BY-NC 4.0, for research only
  commercial_use: false
  limits: >-
    Learned from H&E carcinomas of nine organs, and from no IHC or frozen section. Outside colon, its classes
    other than tumour were model-labelled, and their accuracy was not measured. `mucosa` is any healthy
    epithelium, `stroma` includes muscle, and `debris` is necrosis and some mucus and blood.
labels:
  not_tumor: []
  other: [mucosa]
  benign: [mucosa]
  adenocarcinoma: [tumor]
  squamous_carcinoma: [tumor]
  # Model-labelled.
  infiltrate: [lymphocytes]
  cellular_stroma: [stroma]
  necrosis: [debris]
  gland: [mucosa]
  muscle: [stroma]
  fibromuscular: [stroma]
  fat: [adipose]
  glass: [background]
  blood: []
  acellular: []
sources:
  kather2016: {share: 0.3, credit: Kather et al. 2016, licence: CC BY, leave_out: {debris: [slide07, slide08]}}
  ocelot: {share: 0.55, credit: Lunit 2023, licence: CC BY-NC 4.0, model_labels: true}
  bcss: {share: 0.03, credit: Amgad et al. 2019, licence: CC0}
  ebhi: {share: 0.06, credit: EBHI-Seg 2022, licence: CC BY 4.0}
  lc25000-lung: {share: 0.06, credit: Borkowski et al. 2019, licence: non-commercial research}
steps: 5000
colour_transfer: 0.3
stain_jitter: 1.2
# The classes are drawn equally often, but tumour and stroma are most of a slide.
class_weights: {tumor: 2.5, stroma: 2}
patches: {train_on_validation: false}
