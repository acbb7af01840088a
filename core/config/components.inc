// Every method, trunk and optimizer. Each line stands for two files of that name: its spec, in a folder beside this file,
// and its implementation, under core/engine. The first of each kind is the default.

METHOD(simclr)
METHOD(moco)
METHOD(byol)
METHOD(simsiam)
METHOD(swav)
METHOD(dino)
METHOD(barlow_twins)
METHOD(vicreg)
METHOD(mae)

TRUNK(convnet)
TRUNK(resnet)
TRUNK(vit)
TRUNK(torchscript)

OPTIMIZER(adamw)
OPTIMIZER(sgd)
OPTIMIZER(lars)

#undef METHOD
#undef TRUNK
#undef OPTIMIZER
