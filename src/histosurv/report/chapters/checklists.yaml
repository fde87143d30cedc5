# `report` maps a section's title, or a table's or figure's name, to what it gives. `authors` is what is left
# when the report has some of these; `otherwise`, when it has none (by default, the whole item).
remark:
  title: REMARK, for studies of prognostic tumour markers.
  items:
    - item: 1
      asks: The marker, the aims, and hypotheses made in advance
      report: {markers: The markers tested}
      authors: Aims and hypotheses, and which were fixed in advance.
    - item: 2
      asks: The patients, their source, and who was eligible
      report: {flow: Exclusions made in the analysis}
      authors: Source, disease and eligibility.
    - item: 3
      asks: Treatments, and how they were chosen
    - item: 4
      asks: The material, and how it was kept
      report: {slide-kinds: "Stains, scanners and scales"}
      authors: Fixation, storage, sectioning and controls.
    - item: 5
      asks: The assay, its quality control, and blinding to outcome
      report: {Slide quality: Quality control, accuracy-*: The networks' measured accuracy}
      authors: The staining protocol, agreement with a pathologist on these slides, and whether annotating was blind to outcome.
    - item: 6
      asks: How cases were selected, over what period, and follow-up
      report: {Patients: Median follow-up}
      authors: The design, any matching, and the dates of entry and of last follow-up.
    - item: 7
      asks: A definition of each endpoint
      report: {settings: The columns and codes read}
      authors: What counts as the event, and when the clock starts.
    - item: 8
      asks: Every variable that was considered
      report: {settings: Those of this run}
      authors: Those tried in earlier runs.
    - item: 9
      asks: The reason for the sample size
      report: {flow: Patients available}
      authors: The rationale, and any power calculation.
    - item: 10
      asks: Statistical methods, checks of assumptions, and missing data
      report: {Methods: The methods, proportional-hazards: The check of proportional hazards}
    - item: 11
      asks: How marker values and cut points were handled
      report: {markers: The scale of each marker, cut-points: Searched cuts with corrected p}
      authors: Where any fixed cut came from.
    - item: 12
      asks: The flow of patients, and the numbers in each analysis
      report: {flow: The flow, markers: Patients and events for each marker}
      authors: Patients lost before the table was made.
    - item: 13
      asks: Demographics, standard prognostic variables and the marker, with missing values
      report: {baseline: The baseline table}
      authors: Age, sex and standard variables that were not given as covariates.
    - item: 14
      asks: How the marker relates to standard prognostic variables
      report: {baseline: "The covariates by group, as its caption says"}
      authors: The same for each marker that the table is not grouped by.
    - item: 15
      asks: The marker alone against outcome, with curves
      report: {markers: Hazard ratios, marker-*-curves-*: Kaplan–Meier curves}
    - item: 16
      asks: Effects and intervals from the key multivariable models
      report: {markers-adjusted: The markers' effects, forest-multivariable: The covariates' effects without a marker}
      authors: The covariates' effects beside the marker, if that is the final model.
    - item: 17
      asks: The marker beside all standard variables, significant or not
      report: {markers-adjusted: Adjusted hazard ratios, marker-gains: The gain in C}
      authors: Confirmation that the covariates are the standard ones for this disease.
    - item: 18
      asks: Further checks, sensitivity analyses and validation
      report: {proportional-hazards: Proportional hazards, subgroups: Subgroups, performance: Out-of-sample performance}
      authors: Any sensitivity analyses.
    - item: 19
      asks: Interpretation and limitations
    - item: 20
      asks: What follows for research and for the clinic
tripod-ai:
  title: TRIPOD+AI, for studies of prediction models.
  items:
    - item: 1
      asks: A title with the kind of study, the population and the outcome
    - item: 2
      asks: An abstract
      report: {Summary: The main figures}
      authors: The abstract itself.
    - item: 3
      asks: The clinical setting, the intended use, and known inequalities
    - item: 4
      asks: The aims, and whether a model is developed or evaluated
    - item: 5
      asks: Sources and dates of the data
    - item: 6
      asks: Centres, eligibility and treatments
    - item: 7
      asks: Preparation and quality checks of the data
      report: {Slide quality: Checks of the slides, Patients: How the table was read}
      authors: Earlier cleaning, and whether it was alike across groups of patients.
    - item: 8
      asks: The outcome, its horizons, and blind assessment
      report: {Methods: The horizons}
      authors: The definition, who assessed it, and whether blind.
    - item: 9
      asks: The choice and measurement of predictors
      report: {settings: The candidates}
      authors: Why these, and how and when the clinical ones were measured.
    - item: 10
      asks: Why the sample is large enough
      report: {performance: Patients and events in each cohort}
      authors: The justification.
    - item: 11
      asks: Missing data
      report: {baseline: Missing values by variable, Methods: Their handling}
      authors: Why they are missing.
    - item: 12
      asks: Partitioning, model building, tuning and measures of performance
      report: {Methods: The methods}
      authors: Why this kind of model, and any analysis of differences between centres.
    - item: 13
      asks: Methods for class imbalance
      report: {Methods: "None is used: the models are of time to event"}
    - item: 14
      asks: Methods for fairness
    - item: 15
      asks: What the model puts out, and any threshold
      report: {nomogram: Survival probabilities, risk-groups: Groups at the training median}
      authors: Any threshold meant for decisions.
    - item: 16
      asks: How development and evaluation data differ
      report: {shift: The shift of each input}
      authors: Differences of setting, eligibility and outcome.
    - item: 17
      asks: Ethical approval and consent
    - item: 18
      asks: Funding, conflicts, protocol, registration, data and code
      report: {Software and settings: Versions and settings}
      authors: Everything else.
    - item: 19
      asks: Involvement of patients and the public
    - item: 20
      asks: The flow and characteristics of participants
      report: {flow: The flow, baseline: Characteristics}
      authors: Dates, treatments, and differences between demographic groups.
    - item: 21
      asks: Patients and events in each analysis
      report: {performance: Their numbers}
    - item: 22
      asks: The full model, so that others can apply it
      report: {coefficients: The coefficients, nomogram: A nomogram}
      authors: Where model.json can be had, and on what terms.
    - item: 23
      asks: Performance with intervals, also in subgroups and centres
      report: {performance: Discrimination and Brier score, calibration-*: Calibration, decision-curves-*: Net benefit}
      authors: Performance within key subgroups and centres.
    - item: 24
      asks: Any updating of the model
      otherwise: A statement of any updating. histosurv does none.
    - item: 25
      asks: Interpretation, fairness included
    - item: 26
      asks: Limitations
    - item: 27
      asks: Use in practice, poor inputs, and next steps
