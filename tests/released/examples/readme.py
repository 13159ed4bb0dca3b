import chomp

scene = chomp.simulate(mixture="uniform")
found = chomp.localise_refit(scene.frames(), scene.basis)
print(chomp.aurc(scene.locations, found.locations, scene.field_shape))
