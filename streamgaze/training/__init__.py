"""Studies, augmentation, fitting, evaluation and reports. Importing this loads no torch."""
