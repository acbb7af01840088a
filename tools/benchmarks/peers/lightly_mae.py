"""MAE on a folder of JPEGs, with lightly's transform, masking and decoder, and timm's ViT-base in a plain loop."""

import timm
import torch
from lightly.models import utils
from lightly.models.modules import MAEDecoderTIMM, MaskedVisionTransformerTIMM
from lightly.transforms import MAETransform
from torch import Tensor, nn

from .harness import Session, Views, read_with_pil

PATCH = 16
PATCHES = (224 // PATCH) ** 2
MASK_RATIO = 0.75


def main() -> None:
    session = Session(__doc__, batch=256)
    timm.layers.set_fused_attn(session.wants_fused_attention())
    trunk = MaskedVisionTransformerTIMM(timm.create_model("vit_base_patch16_224", num_classes=0))
    decoder = MAEDecoderTIMM(
        PATCHES, PATCH, embed_dim=768, decoder_embed_dim=512, decoder_depth=8, decoder_num_heads=16
    )
    model = session.place(nn.ModuleList([trunk, decoder]))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    transform = MAETransform()

    def loss_of(views: Views) -> Tensor:
        images = views[0]
        tokens = (len(images), 1 + PATCHES)
        kept, masked = utils.random_token_mask(tokens, MASK_RATIO, device=images.device)
        with session.autocast():
            seen = decoder.embed(trunk.encode(images, idx_keep=kept))
            blanks = utils.repeat_token(decoder.mask_token, tokens)
            decoded = decoder.decode(utils.set_at_index(blanks, kept, seen.type_as(blanks)))
            pixels = decoder.predict(utils.get_at_index(decoded, masked))
        targets = utils.get_at_index(utils.patchify(images, PATCH), masked - 1).float()
        return nn.functional.mse_loss(pixels.float(), utils.normalize_mean_var(targets))

    session.train(session.batches_of_files(lambda file: transform(read_with_pil(file))), loss_of, optimizer)


if __name__ == "__main__":
    main()
