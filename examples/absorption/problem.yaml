# A drug passes from the gut to the blood, and is cleared. The measurements are simulated.
format_version: 2.0.0
model_files:
  absorption:
    language: sbml
    location: model.xml
parameter_files: [parameters.tsv]
observable_files: [observables.tsv]
condition_files: [conditions.tsv]
experiment_files: [experiments.tsv]
measurement_files: [measurements.tsv]
