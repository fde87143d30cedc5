# Fine-tunes a region model on a few outlined regions.
start: tissue
likeliest_weight: 0.02
glass_class: other
# A few patients cannot teach an encoder anything but their own looks.
frozen: [encoder]
keep_statistics: true
blend: 0.5
refit: true
even_labels: true
mix: 0.3
stain_jitter: 1.5
steps: 200
checks: 4
crop_px: 128
learning_rate: 0.0001
