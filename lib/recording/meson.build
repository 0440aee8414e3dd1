recording_uses = [base]
recording = declare_dependency(dependencies: recording_uses)
