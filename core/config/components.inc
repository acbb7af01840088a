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
METHOD(dinov2)
METHOD(ibot)
METHOD(distill)
METHOD(lejepa)
METHOD(ijepa)
METHOD(moco_v3)
METHOD(nnclr)
METHOD(deepcluster_v2)
METHOD(supervised)
METHOD(python)

TRUNK(convnet)
TRUNK(resnet)
TRUNK(vit)
TRUNK(torchscript)
TRUNK(timm)
TRUNK(python)

OPTIMIZER(adamw)
OPTIMIZER(sgd)
OPTIMIZER(lars)

#undef METHOD
#undef TRUNK
#undef OPTIMIZER
