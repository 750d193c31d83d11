from flatir.script import *
