"""The same bike in Box2D and in pymunk, and rides that compare them with ours."""

import math
from itertools import pairwise

import Box2D
import numpy as np
import pymunk

from coevo.terrain import bike
from coevo.terrain.builtin import BIKE
from coevo.terrain.course import RUN_OUT, START, Profile
from coevo.terrain.episodes import TerrainBatch
from coevo.terrain.state import DT, GRAVITY, SKIN, SLOP
from coevo.terrain.task import TerrainTask

AXLES = [(-bike.AXLE_X, bike.AXLE_Y), (bike.AXLE_X, bike.AXLE_Y)]
HEIGHT = bike.RADIUS + SKIN - SLOP - bike.AXLE_Y
RAYS = [(bike.REACH * math.sin(angle), -bike.REACH * math.cos(angle)) for angle in bike.RAY_ANGLES]


class OurBike:
    """One bike on a given ground, with the interface of `Box2DBike`."""

    def __init__(self, ground):
        task = TerrainTask("bike", Profile(ground), steps=BIKE.steps)
        self.batch = TerrainBatch(lambda ids: [task], [task.id], 1)

    def step(self, throttle, lean):
        self.batch.step([throttle, lean])

    @property
    def pose(self):
        return self.batch.scene(0).poses[0]

    @property
    def velocity(self):
        return self.batch.scene(0).velocities[0]

    @property
    def ended(self):
        return self.batch.terminated[0]


class Box2DBike:
    def __init__(self, ground):
        self.world = Box2D.b2World((0, -GRAVITY), doSleep=False)
        earth = Box2D.b2ChainShape(vertices_chain=np.array(ground, float).tolist())
        self.world.CreateStaticBody().CreateFixture(shape=earth, friction=bike.FRICTION)
        self.chassis = self.world.CreateDynamicBody(position=(START, HEIGHT))
        self.chassis.CreatePolygonFixture(vertices=bike.CHASSIS, density=bike.CHASSIS_DENSITY)
        self.axles = [self._wheel(x, y) for x, y in AXLES]

    def _wheel(self, x, y):
        wheel = self.world.CreateDynamicBody(position=(START + x, HEIGHT + y))
        density = bike.WHEEL_MASS / (math.pi * bike.RADIUS**2)
        wheel.CreateCircleFixture(radius=bike.RADIUS, density=density, friction=bike.FRICTION)
        return self.world.CreateWheelJoint(
            bodyA=self.chassis,
            bodyB=wheel,
            anchor=wheel.position,
            axis=(0, 1),
            enableMotor=x < 0,
            frequencyHz=bike.SPRING_HERTZ,
            dampingRatio=bike.SPRING_DAMPING,
        )

    def step(self, throttle, lean):
        self.axles[0].motorSpeed = -math.copysign(bike.TOP_SPIN, throttle)
        self.axles[0].maxMotorTorque = abs(float(throttle)) * bike.DRIVE_TORQUE
        self.chassis.ApplyTorque(float(lean) * bike.LEAN_TORQUE, True)
        self.world.Step(DT, bike.VELOCITY_PASSES, bike.POSITION_PASSES)

    @property
    def pose(self):
        return np.array([*self.chassis.position, self.chassis.angle])

    @property
    def velocity(self):
        return np.array([*self.chassis.linearVelocity, self.chassis.angularVelocity])

    @property
    def ended(self):
        return any(edge.contact.touching for edge in self.chassis.contacts)


def ride(rider, speed, tilt, goal, steps=1500):
    """Hold a speed and a tilt until `goal` metres, a crash or the last step. Gives the poses."""
    poses = [rider.pose]
    while len(poses) <= steps and poses[-1][0] < goal and not rider.ended:
        vx, _, spin = rider.velocity
        rider.step(np.clip(speed - vx, -1, 1), np.clip(3 * (tilt - poses[-1][2]) - 0.4 * spin, -1, 1))
        poses.append(rider.pose)
    return np.array(poses)


def obstacle_cases():
    """A grid of (ground, speed, tilt), each with one gap or stump 30 m along."""
    gaps = [(width, -2.0) for width in np.arange(0.5, 5.1, 0.5)]
    stumps = [(0.6, height) for height in np.arange(0.1, 1.05, 0.1)]
    return [
        ([(0, 0), (30, 0), (30, height), (30 + width, height), (30 + width, 0), (50, 0)], speed, tilt)
        for width, height in gaps + stumps
        for speed in (2, 4, 6, 9, 12)
        for tilt in (0.0, 0.6)
    ]


def clears(rider_type, ground, speed, tilt):
    return ride(rider_type(ground), speed, tilt, 40, int(40 / speed / DT) + 200)[-1, 0] >= 40


class PymunkBike:
    """A whole environment: observations, reward, and new ground at each reset."""

    def __init__(self, grounds):
        self.grounds, self.rays_see = grounds, pymunk.ShapeFilter(mask=1)
        self.reset()

    def reset(self):
        ground, space = next(self.grounds), pymunk.Space()
        space.gravity, space.iterations = (0, -GRAVITY), bike.VELOCITY_PASSES
        earth = [pymunk.Segment(space.static_body, *ends, SKIN) for ends in pairwise(ground)]
        chassis, own = pymunk.Body(), pymunk.ShapeFilter(group=1, categories=2)
        chassis.position = START, HEIGHT
        self.shell = pymunk.Poly(chassis, bike.CHASSIS)
        self.shell.density, self.shell.filter, self.shell.collision_type = bike.CHASSIS_DENSITY, own, 1
        for edge in earth:
            edge.friction, edge.filter = 1.0, pymunk.ShapeFilter(categories=1)
        space.add(chassis, self.shell, *earth)
        mass = 1 / (1 / bike.WHEEL_MASS + 1 / chassis.mass + bike.AXLE_X**2 / chassis.moment)
        omega = math.tau * bike.SPRING_HERTZ
        spring = 1.0, mass * omega**2, 2 * mass * bike.SPRING_DAMPING * omega
        for x, y in reversed(AXLES):
            wheel = pymunk.Body()
            wheel.position = START + x, HEIGHT + y
            tyre = pymunk.Circle(wheel, bike.RADIUS)
            tyre.mass, tyre.friction, tyre.filter = bike.WHEEL_MASS, bike.FRICTION, own
            groove = pymunk.GrooveJoint(chassis, wheel, (x, y + 1), (x, y - 1), (0, 0))
            space.add(wheel, tyre, groove, pymunk.DampedSpring(chassis, wheel, (x, y + 1), (0, 0), *spring))
        self.motor = pymunk.SimpleMotor(chassis, wheel, 0)
        space.add(self.motor)
        space.on_collision(1, None, begin=self._crash)
        self.space, self.chassis, self.finish = space, chassis, ground[-1][0] - RUN_OUT
        self.crashed, self.x, self.milestone, self.idle = False, START, START, 0

    def _crash(self, arbiter, space, data):
        self.crashed = True

    def step(self, throttle, lean):
        chassis, query = self.chassis, self.space.segment_query_first
        self.motor.rate = math.copysign(bike.TOP_SPIN, throttle)
        self.motor.max_force = abs(throttle) * bike.DRIVE_TORQUE
        chassis.torque = lean * bike.LEAN_TORQUE
        self.space.step(DT)
        x, y = chassis.position
        y += bike.MAST
        hits = [query((x, y), (x + across, y + up), 0, self.rays_see) for across, up in RAYS]
        seen = [chassis.angle, chassis.angular_velocity, *chassis.velocity]
        seen += [hit.alpha if hit else 1.0 for hit in hits]
        reward, self.x, self.idle = x - self.x, x, self.idle + 1
        if x > self.milestone + 0.5:
            self.milestone, self.idle = x, 0
        if self.crashed or not 0 < x < self.finish or self.idle >= 250:
            self.reset()
        return seen, reward
