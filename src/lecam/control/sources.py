"""The user's own source policy: running it, keeping it as plain arrays, and starting from it."""

from typing import Any

import numpy as np
from torch import nn

from lecam.control.network_fitting import fit_network, plain
from lecam.control.networks import Network
from lecam.control.policies import NetworkPolicy, OwnPolicy, Policy
from lecam.control.ppo import Agent, agent_from
from lecam.control.world import World
from lecam.errors import InputError


def as_policy(source: Any, world: World) -> Policy:
    """A function, a Stable-Baselines3 model or one of lecam's own policies, checked against the world."""
    if isinstance(source, Policy):
        if type(source).decide is Policy.decide:
            raise InputError("The source policy must act on clean observations, without a memory.")
        sizes = len(source.fallback), source.actions.width
    elif hasattr(source, "predict") and hasattr(source, "observation_space"):
        sizes = (
            source.observation_space.shape[0],
            getattr(source.action_space, "n", None) or source.action_space.shape[0],
        )
    elif callable(source):
        return OwnPolicy(world.actions, world.starts.mean(0), source, world.dtype)
    else:
        raise InputError("The source policy must be a function of an observation, or a Stable-Baselines3 model.")
    if sizes != (wanted := (world.width, world.actions.width)):
        raise InputError(
            f"The source policy's observations and actions have sizes {sizes}; the environment's, {wanted}."
        )
    return source if isinstance(source, Policy) else _from_model(source, world)


def _from_model(model: Any, world: World) -> Policy:
    """A model's deterministic actor as arrays, if those give the same actions; otherwise the model as a function."""
    scaling = getattr(model, "get_vec_normalize_env", lambda: None)()
    scaling = scaling if scaling is not None and scaling.norm_obs else None

    def predict(state: np.ndarray) -> Any:
        return model.predict(scaling.normalize_obs(state) if scaling else state, deterministic=True)[0]

    own = OwnPolicy(world.actions, world.starts.mean(0), predict, world.dtype)
    if not (layers := _layers(getattr(model, "policy", model), world)):
        return own
    network = Network(layers, np.zeros(world.width), np.ones(world.width), 1e300)
    if scaling:
        network = Network(
            layers, scaling.obs_rms.mean, np.sqrt(scaling.obs_rms.var + scaling.epsilon), scaling.clip_obs
        )
    copy = NetworkPolicy(world.actions, own.fallback, network)
    probes = np.random.default_rng(0).normal(world.starts[:50], 0.3).astype(world.dtype)
    same = len(layers[0][0]) == world.width and np.allclose(copy.decide(probes), own.decide(probes), atol=1e-3)
    return copy if same else own


def _layers(nets: Any, world: World) -> list[tuple[np.ndarray, np.ndarray, str]]:
    """The actor's layers, for the plain networks of PPO, A2C, SAC, TD3, DDPG and DQN."""
    children = dict(nets.named_modules(remove_duplicate=False)) if isinstance(nets, nn.Module) else {}
    paths = (
        ("mlp_extractor.policy_net", "action_net"),
        ("actor.latent_pi", "actor.mu"),
        ("actor.mu",),
        ("q_net.q_net",),
    )
    path = next((path for path in paths if children.keys() >= set(path)), ())
    layers: list[tuple[np.ndarray, np.ndarray, str]] = []
    for part in (part for name in path for part in children[name].modules() if not isinstance(part, nn.Sequential)):
        if isinstance(part, nn.Linear) and part.bias is not None:
            layers.append((plain(part.weight).T, plain(part.bias), "linear"))
        elif layers and isinstance(part, nn.Tanh | nn.ReLU):
            layers[-1] = (*layers[-1][:2], type(part).__name__.lower())
        else:
            return []
    if layers and nets.squash_output and not world.actions.discrete:
        layers[-1:] = (*layers[-1][:2], "tanh"), (np.diag(world.actions.reach), world.actions.centre, "linear")
    return layers


def copy_for_training(source: Policy, world: World, steps: int, rng: np.random.Generator) -> Agent:
    """An agent that acts as the source policy does, taught on about `steps` states that it and its copies visit."""
    actions, policy, visited = world.actions, source, list[np.ndarray]()
    loss = nn.functional.cross_entropy if actions.discrete else nn.functional.mse_loss
    for _ in range(3):
        wanted = sum(map(len, visited)) + steps // 3
        while sum(map(len, visited)) < wanted:
            visited += [run.states[:-1] for run in world.run(policy, None, 4, rng, longest=max(steps // 12, 1))]
        states = np.concatenate(visited)
        states = np.vstack([states, rng.normal(states, 0.2 * states.std(0))])  # estimates will stray from the states
        answers = actions.encode(source.decide(states))
        answers = answers + 1 / actions.width if actions.discrete else (answers - actions.centre) / actions.reach
        agent = agent_from(fit_network(states, answers, actions.width, loss, min(steps // 8 + 100, 1500), rng), world)
        policy = agent.policy
    return agent
