"""Each simulation and focal filter against NumPy, and against a solution that is known.

The runs of one built-in keep to the same options where they can, so that they share its kernels.
"""

from harness import Scenario, full_only, main, np, references
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, optimize

SHAPE = (23, 37)
GRAVITY = 9.81


def noise(low, high, seed):
    return np.random.default_rng(seed).uniform(low, high, SHAPE).astype("f4").astype(float)


class BuiltIn(Scenario):
    name = ""
    saved = ()

    def simulate(self, steps, options="", **inputs):
        arguments = f"--stencil {self.name} --steps {steps} {options}"
        return self.outputs(arguments, self.saved, **inputs)

    def check_fields(self, got, expected, tolerance):
        """The tolerance is a share of each field's largest cell."""
        for name, cells in expected.items():
            limit = tolerance * np.nanmax(abs(cells))
            assert_allclose(got[name], cells, rtol=0, atol=limit, err_msg=name)

    def check_refused(self, setting, says):
        command = f"run --size 16 --stencil {self.name} --set {setting} -o {self.saved[0]}=no.h5"
        self.chunkrun(command, status=2, says=says)


def rusanov_step(state, dt=None, cfl=0.45):
    """`state` is depth and momenta. Gives the next, and the step's length, for cells of 1 m."""
    if dt is None:
        dt = cfl / (abs(state[1:]).max(axis=0) / state[0] + np.sqrt(GRAVITY * state[0])).max()
    change = 0
    for axis, normal in ((2, 1), (1, 2)):
        q = np.pad(np.moveaxis(state, axis, 1), ((0, 0), (1, 1), (0, 0)), "edge")
        q[normal, [0, -1]] *= -1
        velocity = q[normal] / q[0]
        flux = q * velocity
        flux[normal] += GRAVITY / 2 * q[0] ** 2
        speed = abs(velocity) + np.sqrt(GRAVITY * q[0])
        fastest = np.maximum(speed[1:], speed[:-1])
        face = (flux[:, 1:] + flux[:, :-1] - fastest * np.diff(q, axis=1)) / 2
        change = change + np.moveaxis(np.diff(face, axis=1), 1, axis)
    return state - dt * change, dt


def dam_break(ratio, left, right):
    """Stoker's depths at x / t = `ratio`, or Ritter's if the bed on the right is dry."""
    ripple = np.sqrt(GRAVITY * left)
    fan = np.clip((2 * ripple - ratio) / 3, 0, ripple) ** 2 / GRAVITY
    if right == 0:
        return fan

    def behind_bore(h):
        return (h - right) * np.sqrt(GRAVITY * (h + right) / (2 * h * right))

    middle = optimize.brentq(
        lambda h: 2 * (ripple - np.sqrt(GRAVITY * h)) - behind_bore(h), right, left
    )
    bore = middle * behind_bore(middle) / (middle - right)
    return np.where(ratio < bore, np.maximum(fan, middle), right)


class ShallowWater(BuiltIn):
    name = "shallow-water"
    saved = ("h", "ux", "uy", "mass", "energy", "next_dt")

    def test_fitted_and_fixed_steps_are_numpys(self):
        h, ux, uy = noise(1, 2, 1), noise(-1, 1, 2), noise(-1, 1, 3)
        for dt in (None, 0.05):
            got = self.simulate(40, f"--set dt={dt or 0}", h=h, ux=ux, uy=uy)
            state, lengths = np.array([h, h * ux, h * uy]), []
            for _ in range(40):
                state, length = rusanov_step(state, dt)
                lengths.append(length)
            depth, hu, hv = state
            self.check_fields(got, {"h": depth, "ux": hu / depth, "uy": hv / depth}, 1e-4)
            assert_allclose(got["next_dt"][:-1], lengths[1:], rtol=1e-5)
            energy = ((hu * hu + hv * hv) / depth + GRAVITY * depth * depth).sum() / 2
            assert_allclose(got["energy"][-1], energy, rtol=1e-6)

    def test_a_dam_breaks_as_stoker_and_ritter_found(self):
        x = np.arange(1000) - 499.5
        for right in (1, 0):
            got = self.simulate(600, h=np.tile(np.where(x < 0, 2, right), (20, 1)))
            exact = dam_break(x / got["next_dt"].sum(), 2, right)
            self.assertGreater(np.count_nonzero((exact < 2) & (exact > right)), 300)
            self.assertLess(abs(got["h"] - exact).mean(), 0.01)
            self.assertGreaterEqual(got["h"].min(), 0)

    def test_the_walls_keep_the_mass_while_bores_take_the_energy(self):
        got = self.simulate(2000, "--size 40x60")
        row, col = np.indices((40, 60))
        mass = 40 * 60 + np.count_nonzero(np.hypot(row - 16, col - 18) < 5)
        assert_allclose(got["mass"], mass, rtol=1e-6)
        assert_allclose(got["h"].sum(dtype=float), mass, rtol=1e-6)
        self.assertTrue((np.diff(got["energy"][:200]) < 0).all())

    def test_unstable_steps_are_refused(self):
        self.check_refused("cfl=0.6", "at most 0.5")
        self.check_refused("dt=0.12", "at most 0.5")


def lattice_flow(solid, steps, viscosity, lid, force):
    """Keeps all nine populations, and projects their departure from balance on its stresses."""
    c = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])
    weights = np.array([4 / 9, 1 / 9, 1 / 36])[abs(c).sum(axis=1)][:, None, None]
    hermite = np.einsum("ia,ib->iab", c, c) - np.eye(2) / 3
    walls = np.pad(solid, 1, constant_values=True)
    f = weights * np.ones(solid.shape)
    for _ in range(steps):
        pulled = np.empty_like(f)
        for i, (x, y) in enumerate(c):
            blocked = np.roll(walls, (y, x), (0, 1))[1:-1, 1:-1]
            pulled[i] = np.where(blocked, f[8 - i], np.roll(f[i], (y, x), (0, 1)))
            if y == 1:
                pulled[i, 0] += 6 * weights[i, 0] * x * lid
        density, u = pulled.sum(axis=0), np.einsum("ia,iyx->ayx", c, pulled)
        stress = np.einsum("iab,iyx->abyx", hermite, pulled)
        stress += (u[:, None] * u - stress) / (3 * viscosity + 0.5)
        u[0] += force
        odd, even = np.einsum("ia,ayx->iyx", c, u), np.einsum("iab,abyx->iyx", hermite, stress)
        f = weights * (density + 3 * odd + 4.5 * even)
    fields = {"p": (density - 1) / 3, "ux": u[0], "uy": u[1]}
    return {name: np.where(solid, 0, cells) for name, cells in fields.items()}


class LatticeBoltzmann(BuiltIn):
    name = "lattice-boltzmann"
    saved = ("p", "ux", "uy", "mass", "energy")

    def test_flow_round_obstacles_is_that_of_nine_populations(self):
        solid = noise(0, 1, 1) < 0.1
        got = self.simulate(100, "--set force=1e-4", solid=solid)
        expected = lattice_flow(solid, 100, viscosity=0.02, lid=0.1, force=1e-4)
        self.check_fields(got, expected, 1e-4)
        assert_allclose(got["mass"], np.count_nonzero(~solid), rtol=1e-7)
        energy = (expected["ux"] ** 2 + expected["uy"] ** 2).sum() / 2
        assert_allclose(got["energy"][-1], energy, rtol=1e-4)

    @full_only
    def test_the_cavity_at_a_reynolds_number_of_100_is_ghias(self):
        """Ghia, Ghia and Shin (1982) give ux down the middle, by height above the floor."""
        ghia = {0.1016: -0.06434, 0.2813: -0.15662, 0.4531: -0.21090, 0.6172: -0.13641}
        ghia |= {0.7344: 0.00332, 0.8516: 0.23151, 0.9531: 0.68717}
        got = self.simulate(8000, "--set viscosity=0.049", solid=np.zeros((49, 49)))
        middle = np.interp(list(ghia), (np.arange(49) + 0.5) / 49, got["ux"][::-1, 24] / 0.1)
        assert_allclose(middle, list(ghia.values()), rtol=0, atol=0.01)

    def test_a_fast_lid_on_a_thin_fluid_is_refused(self):
        self.check_refused("viscosity=0.001", "unstable")


class Maxwell(BuiltIn):
    name = "maxwell"
    saved = ("hz", "ex", "ey", "energy")

    def test_waves_among_glass_and_metal_are_numpys_and_keep_their_energy(self):
        velocity, hz = noise(0.4, 1, 1) * (noise(0, 1, 2) > 0.1), noise(-1, 1, 3)
        got = self.simulate(100, velocity=velocity, hz=hz)
        assert_allclose(got["energy"], (hz * hz).sum() / 2, rtol=1e-5)
        ex, ey = np.zeros((SHAPE[0] + 1, SHAPE[1])), np.zeros((SHAPE[0], SHAPE[1] + 1))
        for _ in range(100):
            ex[1:-1] += 0.5 * velocity[1:] * velocity[:-1] * np.diff(hz, axis=0)
            ey[:, 1:-1] -= 0.5 * velocity[:, 1:] * velocity[:, :-1] * np.diff(hz, axis=1)
            hz += 0.5 * (np.diff(ex, axis=0) - np.diff(ey, axis=1))
        self.check_fields(got, {"hz": hz, "ex": ex[1:], "ey": ey[:, 1:]}, 1e-5)

    @full_only
    def test_a_mode_of_the_box_rings_at_the_frequency_of_yees_grid(self):
        ky, kx = 2 * np.pi / SHAPE[0], 3 * np.pi / SHAPE[1]
        row, col = np.indices(SHAPE) + 0.5
        mode = np.cos(ky * row) * np.cos(kx * col)
        got = self.simulate(500, velocity=np.full(SHAPE, 0.75), hz=mode)
        omega = 2 * np.arcsin(0.5 * 0.75 * np.hypot(np.sin(ky / 2), np.sin(kx / 2)))
        assert_allclose(got["hz"], mode * np.cos(omega * 500.5) / np.cos(omega / 2), atol=1e-4)

    @full_only
    def test_a_sponge_absorbs_the_pulse(self):
        energy = self.simulate(600, "--size 120x200 --set sponge=25")["energy"]
        self.assertLess(energy[-1], 0.01 * energy[0])

    def test_light_that_outruns_the_grid_is_refused(self):
        self.check_refused("courant=0.71", "0.7071")


class Elastic(BuiltIn):
    name = "elastic"
    saved = ("vx", "vy", "sxx", "syy", "sxy", "energy")

    def test_waves_in_rock_and_fluid_are_numpys_and_keep_their_energy(self):
        vp, vs = noise(3000, 5000, 1), noise(1000, 2500, 2)
        vs[:5] = 0
        vx, vy = noise(-1, 1, 3), noise(-1, 1, 4)
        got = self.simulate(100, vp=vp, vs=vs, vx=vx, vy=vy)
        assert_allclose(got["energy"], 100 * 2500 * (vx * vx + vy * vy).sum() / 2, rtol=1e-5)

        def ahead(cells, axis):
            return (np.roll(cells, -1, axis) - cells) * 0.001 / 10

        def behind(cells, axis):
            return np.roll(ahead(cells, axis), 1, axis)

        mu, lame = 2500 * vs**2, 2500 * (vp**2 - 2 * vs**2)
        sxx, syy, sxy = np.zeros((3, *SHAPE))
        for _ in range(100):
            vx += (ahead(sxx, 1) + behind(sxy, 0)) / 2500
            vy += (ahead(syy, 0) + behind(sxy, 1)) / 2500
            sxx += (lame + 2 * mu) * behind(vx, 1) + lame * behind(vy, 0)
            syy += (lame + 2 * mu) * behind(vy, 0) + lame * behind(vx, 1)
            sxy += mu * (ahead(vx, 0) + ahead(vy, 1))
        self.check_fields(got, {"vx": vx, "vy": vy, "sxx": sxx, "syy": syy, "sxy": sxy}, 1e-4)

    @full_only
    def test_plane_p_and_s_waves_travel_at_their_own_speeds(self):
        def pulse(cells):
            return np.tile(np.exp(-(((np.arange(600) - cells) / 20) ** 2)), (20, 1))

        rock = {"vp": np.full((20, 600), 4000), "vs": np.full((20, 600), 2000)}
        got = self.simulate(500, vx=pulse(300), vy=pulse(300), **rock)
        for name, cells_a_step in (("vx", 0.4), ("vy", 0.2)):
            # The velocities are half a step behind the stresses.
            travel = cells_a_step * 499.5
            assert_allclose(got[name], (pulse(300 - travel) + pulse(300 + travel)) / 2, atol=0.01)

    @full_only
    def test_a_sponge_absorbs_the_pulse(self):
        energy = self.simulate(1200, "--size 120x120 --set sponge=25")["energy"]
        self.assertLess(energy[-1], 0.01 * energy[0])

    def test_waves_that_outrun_the_grid_are_refused(self):
        self.check_refused("p_speed=7100", "0.7071")


class CahnHilliard(BuiltIn):
    name = "cahn-hilliard"
    saved = ("u", "mass", "energy")

    def test_steps_are_numpys(self):
        u = noise(-1, 1, 1)
        got = self.simulate(200, "--set kappa=1.5 --record-every 100", u=u)
        for _ in range(200):
            potential = u**3 - u - 1.5 * ndimage.laplace(u, mode="wrap")
            u = u + 0.01 * ndimage.laplace(potential, mode="wrap")
        self.check_fields(got, {"u": u}, 1e-5)
        gradient = sum((np.roll(u, 1, axis) - u) ** 2 for axis in (0, 1))
        assert_allclose(got["energy"][-1], ((u * u - 1) ** 2 / 4 + 0.75 * gradient).sum(), 1e-5)

    @full_only
    def test_an_interface_settles_to_a_hyperbolic_tangent(self):
        inside = 16 - abs(np.arange(64) - 31.5)
        start = np.tile(np.tanh(inside / 4), (20, 1))
        got = self.simulate(40000, "--set kappa=2.5 --record-every 100", u=start)
        assert_allclose(got["u"], np.tile(np.tanh(inside / np.sqrt(5)), (20, 1)), atol=0.02)

    def test_noise_separates_with_its_mass_kept_and_its_energy_falling(self):
        got = self.simulate(20000, "--size 48x64 --set mixture=0.2 --record-every 100")
        assert_allclose(got["mass"], got["mass"][0], rtol=1e-5)
        assert_allclose(got["u"].mean(), 0.2, atol=0.005)
        self.assertTrue((np.diff(got["energy"]) < 0).all())
        self.assertGreater((abs(got["u"]) > 0.7).mean(), 0.5)

    def test_a_long_step_is_refused(self):
        self.check_refused("dt=0.025", "unstable")


class Filters(Scenario):
    def setUp(self):
        super().setUp()
        self.heights = noise(1000, 1100, 1)
        self.heights[noise(0, 1, 2) < 0.1] = self.heights[4:12, 20:30] = np.nan

    @full_only
    def test_focal_skips_missing_cells_and_what_lies_past_the_edge(self):
        folds = {"mean": np.nanmean, "std": np.nanstd, "min": np.nanmin, "max": np.nanmax}
        for options, window in (
            ("--set radius=2", references.box(2)),
            ("--set radius=9 --set circular=1", references.disk(9)),
        ):
            got = self.outputs(f"--stencil focal {options}", [*folds, "range"], z=self.heights)
            for name, fold in folds.items():
                expected = references.focal(fold, self.heights, window, "constant:nan")
                assert_allclose(got[name], expected, rtol=0, atol=1e-3, err_msg=name)
            assert_array_equal(got["range"], got["max"] - got["min"])

    @full_only
    def test_focal_gives_a_planes_own_statistics(self):
        row, col = np.indices(SHAPE)
        z = 3 * row + 4 * col
        got = self.outputs("--stencil focal --set radius=2", ["mean", "std", "range"], z=z)
        for name, expected in (("mean", z[2:-2, 2:-2]), ("std", 5 * np.sqrt(2)), ("range", 28)):
            assert_allclose(got[name][2:-2, 2:-2], expected, rtol=1e-6, err_msg=name)

    def test_tpi_is_the_height_above_the_other_cells(self):
        for options, window in (
            ("", references.box(1)),
            ("--set radius=9 --set circular=1", references.disk(9)),
        ):
            got = self.outputs(f"--stencil tpi {options}", ["tpi"], z=self.heights)["tpi"]
            window[len(window) // 2, len(window) // 2] = False
            around = references.focal(np.nanmean, self.heights, window, "constant:nan")
            assert_allclose(got, self.heights - around, rtol=0, atol=1e-3)

    @full_only
    def test_tpi_of_a_dome_is_the_same_everywhere(self):
        row, col = np.indices(SHAPE)
        got = self.outputs("--stencil tpi", ["tpi"], z=-((row - 9) ** 2) - (col - 20) ** 2)
        assert_array_equal(got["tpi"][1:-1, 1:-1], 1.5)

    def test_majority_takes_the_commonest_class_and_the_least_of_a_tie(self):
        classes = np.floor(self.heights % 4)
        for options, window in (
            ("", references.box(1)),
            ("--set radius=5 --set circular=1", references.disk(5)),
        ):
            got = self.outputs(f"--stencil majority {options}", ["u"], u=classes)["u"]
            expected = references.focal(references.nanmode, classes, window, "constant:nan")
            assert_array_equal(got, np.where(np.isnan(classes), np.nan, expected))

    def test_majority_removes_specks_and_keeps_a_straight_border(self):
        clean = np.where(np.indices(SHAPE)[1] < 18, 7, 3)
        speckled = clean.copy()
        speckled[1::4, 2::4] = 5
        assert_array_equal(self.outputs("--stencil majority", ["u"], u=speckled)["u"], clean)


if __name__ == "__main__":
    main()
