# A histosurv project. docs/config.md lists every key. Relative paths start at this folder.

slides: slides.csv
# Any of til, ratios and pathomics.
analyses: [til]
# slides.csv lists one drawn slide. Set this to false when it lists yours.
simulated: true

# cpu, cuda, or auto, which the first run settles for the whole cohort.
device: auto

# A shipped model's name, or a model folder. The default weights are for non-commercial use only.
models:
  tissue: tissue
  cells: cells

til:
  # The tumour's border closes over gaps of twice this. Changing it runs no network.
  margin_um: 250

qc:
  # The artefacts that are left out of every measure.
  exclude: [ink, blur, fold]

# Without a clinical table, the report ends at the measures.
clinical:
  # One file, or several that are joined on the id.
  path: []
  # The columns with the patient's id, the time to the event or last follow-up, and whether it happened.
  id: "patient_id"
  time:
  event:
  # days, weeks, months or years. If empty, the unit in the column's name, or else days.
  time_unit:

survival:
  horizons_years: [1, 3, 5]
  # Clinical columns that the TIL score is adjusted for, such as [age, stage].
  covariates: []
