"""Hand a model's log joint density to another library: BlackJAX, which needs installing."""

import blackjax
import jax
import jax.numpy as jnp
from eight_schools import MODEL


def main(seed=0, draws=4000):
    # log_prob takes values on their natural scale, and here no site has bounds.
    start = {name: jnp.zeros(shape) for name, shape in MODEL.unobserved.items()}
    warmup_key, key = jax.random.split(jax.random.key(seed))
    warmup = blackjax.window_adaptation(blackjax.nuts, MODEL.log_prob, target_acceptance_rate=0.9)
    (state, tuned), _ = warmup.run(warmup_key, start, 1000)
    nuts = blackjax.nuts(MODEL.log_prob, **tuned)

    def step(state, key):
        state, _ = nuts.step(key, state)
        return state, state.position

    _, posterior = jax.lax.scan(step, state, jax.random.split(key, draws))
    for name in ("mu", "log_tau"):
        print(f"{name}: mean {posterior[name].mean():.2f}, sd {posterior[name].std():.2f}")
    return posterior


if __name__ == "__main__":
    main()
