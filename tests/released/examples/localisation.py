import chomp

scene = chomp.simulate(seed=0, field_shape=(64, 48), patch_shape=(5, 5), n_sources=12)
frames = scene.frames()

found = chomp.localise_refit(frames, scene.basis)
courses = chomp.time_courses(frames, scene.basis, found.locations)
print(found.locations, chomp.aurc(scene.locations, found.locations, scene.field_shape))

summary = chomp.cumulants(frames, scene.basis, order=4)
for order in (1, 2, 4):
    found = chomp.localise(summary, scene.basis, order=order, n_sources=12)
    print(order, chomp.aurc(scene.locations, found.locations, scene.field_shape))
